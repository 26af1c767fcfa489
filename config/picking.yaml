/**/registration:
  ros__parameters:
    autostart: true
