# Internal: all that the segmentation node needs about one frame, so that nothing has to be synchronised.

std_msgs/Header header
builtin_interfaces/Time received   # when the frame arrived, by the registration node's clock
sensor_msgs/Image image
sensor_msgs/Image[<=1] depth
sensor_msgs/CameraInfo[<=1] camera_info
bool rectified
Registration[] registrations
string catalog
string revision
