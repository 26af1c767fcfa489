# One copy of one catalog face. Pixel centres are whole numbers, and points are stored as x, y, x, y...

uint32 id                   # from 1; stays with the copy while it is tracked
string object
string face
float32 score               # 0 to 1
RunnerUp runner_up
bool ambiguous              # another object fits these pixels as well
float64[9] homography       # row by row, from the supplied photo to the undistorted frame
float32[8] corners          # in the frame as it arrived: top left, top right, bottom right, bottom left of the face
float32[] photo_keypoints   # in the supplied photo
float32[] frame_keypoints   # their matches, in the frame as it arrived
