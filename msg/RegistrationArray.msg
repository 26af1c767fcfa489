std_msgs/Header header   # the frame's
Registration[] registrations
