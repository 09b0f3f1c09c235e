cmake_minimum_required(VERSION 3.20)
project(pointscene_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Change.msg msg/Obstacle.msg msg/Opening.msg msg/Room.msg msg/Scene.msg msg/SceneObject.msg msg/Surface.msg
  msg/Wall.msg srv/Approach.srv srv/Route.srv srv/SaveScene.srv
  DEPENDENCIES geometry_msgs std_msgs
)

# The nodes join the generated package of the same name, which ament_python_install_package would refuse.
install(DIRECTORY pointscene_core pointscene_ros DESTINATION ${PYTHON_INSTALL_DIR} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

# The executables run in the environment that `make deps` sets up, or else in ROS's own Python.
execute_process(
  COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/environment.py --where
  OUTPUT_VARIABLE environment OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY
)
set(NODE_PYTHON ${environment}/bin/python)
if(NOT EXISTS ${NODE_PYTHON})
  message(STATUS "${environment} is missing: the nodes will need their dependencies in ${Python3_EXECUTABLE}")
  set(NODE_PYTHON ${Python3_EXECUTABLE})
endif()

function(install_executable name MODULE destination)
  configure_file(scripts/executable.in executables/${name} @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/executables/${name} DESTINATION ${destination})
endfunction()

foreach(node fuse nvblox_cloud play print_scene rtabmap_check scan_cloud scene_parser)
  install_executable(${node} pointscene_ros.${node} lib/${PROJECT_NAME})
endforeach()
install_executable(pointscene pointscene_core.cli.main bin)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(pytest test PYTHON_EXECUTABLE ${NODE_PYTHON} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} TIMEOUT 3600)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
