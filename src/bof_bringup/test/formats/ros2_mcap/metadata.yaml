rosbag2_bagfile_information:
  version: 9
  storage_identifier: mcap
  duration:
    nanoseconds: 9594507897
  starting_time:
    nanoseconds_since_epoch: 1798901715650428376
  message_count: 176
  topics_with_message_count:
    - topic_metadata:
        name: /lab/valves/command
        type: bof_msgs/msg/ValveCommand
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
        type_description_hash: RIHS01_da1cd4524e981100b099a63d12d3cda558c3311d27a09a79874c924b0aba359e
      message_count: 54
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
        name: /lab/balls
        type: bof_msgs/msg/Balls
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
        type_description_hash: RIHS01_8ff5f5894ad3054ba7854b4eca0aeccf6230c48091a8af187fec0f9c96ba675e
      message_count: 69
  compression_format: ""
  compression_mode: ""
  relative_file_paths:
    - ros2_mcap_0.mcap
    - ros2_mcap_1.mcap
    - ros2_mcap_2.mcap
    - ros2_mcap_3.mcap
    - ros2_mcap_4.mcap
    - ros2_mcap_5.mcap
    - ros2_mcap_6.mcap
    - ros2_mcap_7.mcap
    - ros2_mcap_8.mcap
  files:
    - path: ros2_mcap_0.mcap
      starting_time:
        nanoseconds_since_epoch: 1798901715650428376
      duration:
        nanoseconds: 900002112
      message_count: 4
    - path: ros2_mcap_1.mcap
      starting_time:
        nanoseconds_since_epoch: 1798901716852579396
      duration:
        nanoseconds: 894704626
      message_count: 4
    - path: ros2_mcap_2.mcap
      starting_time:
        nanoseconds_since_epoch: 1798901718046596891
      duration:
        nanoseconds: 965062010
      message_count: 28
    - path: ros2_mcap_3.mcap
      starting_time:
        nanoseconds_since_epoch: 1798901719099579610
      duration:
        nanoseconds: 996835983
      message_count: 31
    - path: ros2_mcap_4.mcap
      starting_time:
        nanoseconds_since_epoch: 1798901720110385151
      duration:
        nanoseconds: 996105296
      message_count: 32
    - path: ros2_mcap_5.mcap
      starting_time:
        nanoseconds_since_epoch: 1798901721194186776
      duration:
        nanoseconds: 938986272
      message_count: 30
    - path: ros2_mcap_6.mcap
      starting_time:
        nanoseconds_since_epoch: 1798901722212208806
      duration:
        nanoseconds: 985977879
      message_count: 31
    - path: ros2_mcap_7.mcap
      starting_time:
        nanoseconds_since_epoch: 1798901723232957719
      duration:
        nanoseconds: 875289595
      message_count: 12
    - path: ros2_mcap_8.mcap
      starting_time:
        nanoseconds_since_epoch: 1798901724358579573
      duration:
        nanoseconds: 886356700
      message_count: 4
  custom_data: ~
  ros_distro: jazzy