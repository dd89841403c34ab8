rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 2600000000
  files:
  - duration:
      nanoseconds: 2600000000
    message_count: 169
    path: bag_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1798901703560062658
  message_count: 169
  relative_file_paths:
  - bag_0.mcap
  ros_distro: jazzy
  starting_time:
    nanoseconds_since_epoch: 1798901703560062658
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 1
    topic_metadata:
      name: /lab/settings
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 1
        durability: transient_local
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: bof_msgs/msg/Settings
      type_description_hash: 
        RIHS01_7e36e0421925f4d81bfc1074c7f163294e1ff52067271d9639f4b8a976c0f6c1
  - message_count: 114
    topic_metadata:
      name: /diagnostics
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: diagnostic_msgs/msg/DiagnosticArray
      type_description_hash: 
        RIHS01_5a8a36efb05fb25070fa0fb3810290c0e6cd4862b54a8fb975a1ee8dc55a333e
  - message_count: 52
    topic_metadata:
      name: /lab/steps
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 4096
        durability: transient_local
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: bof_msgs/msg/Step
      type_description_hash: 
        RIHS01_6e0059137679b1194f2623e3caa97de0d7958bdbe20801578b44f9068c23babe
  - message_count: 2
    topic_metadata:
      name: /lab/camera/keyframe
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/CompressedImage
      type_description_hash: 
        RIHS01_15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a
  version: 9
