# The next best name for the same pixels. `object` is empty if there is none.

string object
string face
float32 score
