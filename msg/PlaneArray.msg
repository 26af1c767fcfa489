std_msgs/Header header   # the frame's
uint32 frame_width
uint32 frame_height
Plane[] planes           # best pick first; empty if the frame shows no known face
