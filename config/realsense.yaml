# A RealSense D400 with the default names of realsense2_camera 4.55 or newer:
#
#   ros2 launch realsense2_camera rs_launch.py align_depth.enable:=true enable_sync:=true
#   ros2 launch canoseg_ros picking.launch.py params_file:=realsense catalog:=CATALOG
#
# Older drivers have one /camera less in each name, and a D405 calls its colour topic image_rect_raw.

/**/registration:
  ros__parameters:
    image: /camera/camera/color/image_raw
    camera_info: /camera/camera/color/camera_info
    depth: /camera/camera/aligned_depth_to_color/image_raw

/**/change_detection:
  ros__parameters:
    image: /camera/camera/color/image_raw
