# The verdict on one frame. Nothing changed only if `status` is COMPARED, `changes` is empty and `pending` is 0.

string COMPARED=compared
string OTHER_PLACE=other_place

# The pixel values of the change_mask topic.
uint8 MASK_UNCHANGED=0
uint8 MASK_NOT_COMPARABLE=85
uint8 MASK_REMOVED=170
uint8 MASK_ADDED=255

std_msgs/Header header   # the frame's
uint32 frame_width
uint32 frame_height
string scene             # as given to select_scene; empty for the scene folder itself
string status
float32 comparable       # the share of the frame that T1 saw
uint32 pending           # changes in this frame that have not yet lasted long enough to be listed
Change[] changes         # the surest first
