# One object that appeared or vanished since T1.

string ADDED=added
string REMOVED=removed

string kind
float32 score      # 0 to 1
Mask mask          # of a removed object: where it would be in this frame
string instance    # the known instance that it lies on; empty if there is none
