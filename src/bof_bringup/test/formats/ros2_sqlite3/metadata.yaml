rosbag2_bagfile_information:
  version: 9
  storage_identifier: sqlite3
  duration:
    nanoseconds: 10598403885
  starting_time:
    nanoseconds_since_epoch: 1798901714053029998
  message_count: 126
  topics_with_message_count:
    - topic_metadata:
        name: /lab/steps
        type: bof_msgs/msg/Step
        serialization_format: cdr
        offered_qos_profiles:
          - history: unknown
            depth: 0
            reliability: reliable
            durability: transient_local
            deadline:
              sec: 9223372036
              nsec: 854775807
            lifespan:
              sec: 9223372036
              nsec: 854775807
            liveliness: automatic
            liveliness_lease_duration:
              sec: 9223372036
              nsec: 854775807
            avoid_ros_namespace_conventions: false
        type_description_hash: RIHS01_6e0059137679b1194f2623e3caa97de0d7958bdbe20801578b44f9068c23babe
      message_count: 52
    - topic_metadata:
        name: /lab/settings
        type: bof_msgs/msg/Settings
        serialization_format: cdr
        offered_qos_profiles:
          - history: unknown
            depth: 0
            reliability: reliable
            durability: transient_local
            deadline:
              sec: 9223372036
              nsec: 854775807
            lifespan:
              sec: 9223372036
              nsec: 854775807
            liveliness: automatic
            liveliness_lease_duration:
              sec: 9223372036
              nsec: 854775807
            avoid_ros_namespace_conventions: false
        type_description_hash: RIHS01_7e36e0421925f4d81bfc1074c7f163294e1ff52067271d9639f4b8a976c0f6c1
      message_count: 1
    - topic_metadata:
        name: /lab/supply
        type: bof_msgs/msg/Supply
        serialization_format: cdr
        offered_qos_profiles:
          - history: unknown
            depth: 0
            reliability: reliable
            durability: volatile
            deadline:
              sec: 9223372036
              nsec: 854775807
            lifespan:
              sec: 9223372036
              nsec: 854775807
            liveliness: automatic
            liveliness_lease_duration:
              sec: 9223372036
              nsec: 854775807
            avoid_ros_namespace_conventions: false
        type_description_hash: RIHS01_35c26c68a7d1ab4ec7e2675ca0e5881c240cc06aa4a102198b8416e7d7cb052b
      message_count: 73
  compression_format: zstd
  compression_mode: FILE
  relative_file_paths:
    - ros2_sqlite3_0.db3.zstd
  files:
    - path: ros2_sqlite3_0.db3
      starting_time:
        nanoseconds_since_epoch: 1798901714053029998
      duration:
        nanoseconds: 10598403885
      message_count: 126
  custom_data: ~
  ros_distro: jazzy