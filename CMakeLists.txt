cmake_minimum_required(VERSION 3.16)
project(canoseg_ros)

set(interface_dependencies builtin_interfaces geometry_msgs sensor_msgs std_msgs)
foreach(package ament_cmake ament_cmake_python rosidl_default_generators ${interface_dependencies})
  find_package(${package} REQUIRED)
endforeach()

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${interface_dependencies})
# rosidl exports NumPy's include folder, which CMake refuses when it is in a virtual environment inside the checkout.
set_property(TARGET ${PROJECT_NAME}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")

# rosidl has already called ament_python_install_package for this name, and a second call would clash.
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

function(install_executable name module call destination)
  configure_file(resource/executable.in executables/${name} @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/executables/${name} DESTINATION ${destination})
endfunction()
foreach(node registration segmentation change_detection sample_camera)
  install_executable(${node} nodes.process "main(\"${node}\")" lib/${PROJECT_NAME})
endforeach()
install_executable(make_sample nodes.sample "main()" lib/${PROJECT_NAME})
install_executable(canoseg cli.main "main()" bin)
install(PROGRAMS examples/grasp_planner.py examples/read_masks.py DESTINATION lib/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()
