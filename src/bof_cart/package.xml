<?xml version="1.0"?>
<package format="3">
  <name>bof_cart</name>
  <version>0.1.0</version>
  <description>The cart and maze control lessons.</description>
  <maintainer email="maintainers@box-o-flows.invalid">Box o' Flows maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-matplotlib</exec_depend>
  <exec_depend>python3-numba</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
