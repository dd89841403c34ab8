rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 14300000000
  files:
  - duration:
      nanoseconds: 14300000000
    message_count: 287
    path: bag_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1798910450799962786
  message_count: 287
  relative_file_paths:
  - bag_0.mcap
  ros_distro: jazzy
  starting_time:
    nanoseconds_since_epoch: 1798910450799962786
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 1
    topic_metadata:
      name: /settings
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
  - message_count: 286
    topic_metadata:
      name: /steps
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
  version: 9
