<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS with sockets on 127.0.0.1 only: no multicast, and no shared memory for a killed node to leave locked. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>loopback</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>4194304</receiveBufferSize>
      <non_blocking_send>true</non_blocking_send>
      <maxInitialPeersRange>64</maxInitialPeersRange>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="loopback" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>loopback</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <builtin>
        <discovery_config>
          <!-- Tools with default settings learn of the graph only from these announcements. -->
          <leaseAnnouncement><sec>0</sec><nanosec>400000000</nanosec></leaseAnnouncement>
        </discovery_config>
        <metatrafficUnicastLocatorList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
      </builtin>
    </rtps>
  </participant>
  <data_writer profile_name="writer" is_default_profile="true">
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
    <topic><resourceLimitsQos><max_samples>100000</max_samples><max_samples_per_instance>100000</max_samples_per_instance><max_instances>1</max_instances></resourceLimitsQos></topic>
    <!-- A lost datagram is sent again after this long; the default is 3 s. -->
    <times><heartbeatPeriod><sec>0</sec><nanosec>100000000</nanosec></heartbeatPeriod></times>
  </data_writer>
  <data_reader profile_name="reader" is_default_profile="true">
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
    <topic><resourceLimitsQos><max_samples>100000</max_samples><max_samples_per_instance>100000</max_samples_per_instance><max_instances>1</max_instances></resourceLimitsQos></topic>
  </data_reader>
</profiles>
