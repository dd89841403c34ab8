"""Software EtherCAT terminals, which follow Beckhoff's device descriptions and not our driver."""
