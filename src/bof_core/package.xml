<?xml version="1.0"?>
<package format="3">
  <name>bof_core</name>
  <version>0.1.0</version>
  <description>Rig description, tasks, observations, episodes, bags and node plumbing.</description>
  <maintainer email="maintainers@box-o-flows.invalid">Box o' Flows maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>bof_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rmw_fastrtps_cpp</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-ruamel.yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
