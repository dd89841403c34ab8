<?xml version="1.0"?>
<package format="3">
  <name>bof_sim</name>
  <version>0.1.0</version>
  <description>Simulated twin, renderer, software terminals and Gymnasium environments.</description>
  <maintainer email="maintainers@box-o-flows.invalid">Box o' Flows maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>bof_core</exec_depend>
  <exec_depend>bof_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>python3-numba</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
