# One recognised face, with all that a planner needs. Poses are in the frame of the array's header.

uint32 id                    # as in `registrations`
string object
string face
float32 score                # 0 to 1
RunnerUp runner_up
bool ambiguous               # another object fits these pixels as well
uint32 box                   # shared by the faces of one physical box

Mask mask                    # the visible pixels, in the frame as it arrived
uint16 label                 # its value in `labels`: the id, wrapped to stay within 1 to 65535
float32 visible              # the share of the face that the mask holds
bool provisional             # the face's outline in its photo is not known, so the mask is an estimate

float32 width_m              # 0 if unknown
float32 height_m
float32 thickness_m          # of the box behind this face

bool has_pose
geometry_msgs/Pose pose      # origin at the face's centre; x to the photo's right, y to its top, z out of the face
string tf_frame              # the pose's name in TF; empty unless publish_tf is on

bool has_grasp
geometry_msgs/Pose grasp     # where the cup touches; z is the approach, into the face
float32 clearance_m          # from there to the nearest hidden part or edge of the face
string no_grasp_reason       # empty when has_grasp is true
bool has_grasp_pixel         # can be true without a pose, and so without has_grasp
float32[2] grasp_pixel

string warning               # empty unless the inputs disagree, such as depth that contradicts the face's size
