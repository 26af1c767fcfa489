<?xml version="1.0" encoding="UTF-8"?>
<!--
  For processes that publish images. Fast DDS's default shared-memory segment of 512 kB is smaller than one frame,
  so reliable frames are late and best-effort ones are lost. UDP stays, for other hosts.
  The launch file gives this to our nodes. For a camera driver, set FASTRTPS_DEFAULT_PROFILES_FILE to this file.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
