# A set of a frame's pixels, kept as the crop that holds them.

uint32 left              # the crop's first column in the frame
uint32 top               # its first row
sensor_msgs/Image crop   # mono8: 255 on the mask, else 0
