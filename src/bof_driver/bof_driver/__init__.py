"""EtherCAT bus, valve blade and pressure sensor."""
