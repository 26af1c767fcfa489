"""The ROS 2 nodes: convert, call, publish. No other part of the package imports ROS."""
