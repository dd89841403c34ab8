<?xml version="1.0"?>
<package format="3">
  <name>bof_bringup</name>
  <version>0.1.0</version>
  <description>Command line, node plan and launch files.</description>
  <maintainer email="maintainers@box-o-flows.invalid">Box o' Flows maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>bof_msgs</exec_depend>
  <exec_depend>bof_core</exec_depend>
  <exec_depend>bof_driver</exec_depend>
  <exec_depend>bof_vision</exec_depend>
  <exec_depend>bof_agent</exec_depend>
  <exec_depend>bof_sim</exec_depend>
  <exec_depend>bof_viz</exec_depend>
  <exec_depend>bof_flow</exec_depend>
  <exec_depend>bof_cart</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosbag2_interfaces</exec_depend>
  <exec_depend>rosbag2_storage_default_plugins</exec_depend>
  <exec_depend>ros2bag</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>rqt_gui</exec_depend>
  <exec_depend>rqt_plot</exec_depend>
  <exec_depend>rqt_runtime_monitor</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
