# Source this in bash after `make build`: it gives the virtual environment, ROS 2 and the built package.

canoseg_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
. "$canoseg_root/.venv/bin/activate"
if [ -z "${ROS_DISTRO:-}" ]; then
    export AMENT_PREFIX_PATH="$VIRTUAL_ENV" CMAKE_PREFIX_PATH="$VIRTUAL_ENV"
fi
if [ -e "$canoseg_root/.venv/colcon/install/local_setup.bash" ]; then
    . "$canoseg_root/.venv/colcon/install/local_setup.bash"
fi
# The checkout goes before its installed copy, so that an edit needs no build and kernels are compiled only once.
export PYTHONPATH="$canoseg_root${PYTHONPATH:+:$PYTHONPATH}"
unset canoseg_root
