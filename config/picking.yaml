# Every parameter, with the value that the launch file gives it. Copy what you want to change into a file of your own,
# and pass that as params_file:=FILE. Launch arguments win over both files.
# A list must not mix whole numbers and decimals: write [0.0, 0.9], not [0, 0.9].

/**/registration:
  ros__parameters:
    # The catalog's folder. The node follows changes to it.
    catalog: ""
    # Look only for these objects; empty is all.
    expected: [""]
    # The colour topic: an Image or a CompressedImage.
    image: "image"
    # Of the camera subscriptions; auto follows the publisher. (auto, reliable, best_effort)
    reliability: "auto"
    # The CameraInfo topic; empty is camera_info beside the colour topic.
    camera_info: ""
    # The topic of depth aligned to colour, raw or compressedDepth; empty is no depth.
    depth: ""
    # Whether images still have lens distortion; auto takes a topic named image_rect* as rectified. (auto, raw,
    # rectified)
    lens: "auto"
    # Largest gap between the stamps of colour and its depth. (0.001 to 1)
    pairing_s: 0.02
    # Faces that score lower are not reported. (0 to 1)
    min_score: 0.5
    # Follow faces from frame to frame, so that ids stay with their copy.
    track: true
    # Larger frames are searched shrunk to at most this. More finds smaller faces, slower. (0.05 to 35)
    search_megapixels: 0.55
    # A pairwise matcher to run on the index's shortlist. Check the licence of its weights. (index, sift, superglue,
    # loftr, lightglue)
    matcher: "index"
    # A folder with the matcher's weights; empty for its hub.
    matcher_weights: ""
    # Where networks run. Set at start only. (auto, cpu, cuda)
    device: "auto"
    # Configure and activate at start, without a lifecycle manager. Set at start only.
    autostart: true
    # Most frames served per second; 0 is no limit. (0 to 1000)
    max_rate_hz: 0.0

/**/segmentation:
  ros__parameters:
    # Where networks run. Set at start only. (auto, cpu, cuda)
    device: "auto"
    # What makes masks. `paper` needs `canoseg train --method paper`. (default, paper)
    method: "default"
    # The suction cup must fit on the visible face. (0.001 to 0.5)
    cup_diameter_m: 0.02
    # Largest angle between the approach and the optical axis. (0 to 90)
    max_tilt_deg: 60.0
    # Left, top, right and bottom of where grasps may lie, as shares of the image. (0 to 1)
    workspace_region: [0.0, 0.0, 1.0, 1.0]
    # Nearest and farthest grasp, along the optical axis. (0 to 100)
    workspace_depth_m: [0.0, 10.0]
    # The catalog's folder on this host; empty is the registration node's path.
    catalog: ""
    # Send each face's pose to /tf. Needs tf2_msgs.
    publish_tf: true
    # Publish detections, one per box. Needs vision_msgs.
    publish_detections: true
    # Configure and activate at start, without a lifecycle manager. Set at start only.
    autostart: true
    # Most frames served per second; 0 is no limit. (0 to 1000)
    max_rate_hz: 0.0

/**/change_detection:
  ros__parameters:
    # A scene's folder. Those of select_scene are its subfolders.
    scene: ""
    # A change is reported once this many frames in a row have shown it. (1 to 100)
    persist_frames: 3
    # Of the network, on a CPU. Set at start only. (1 to 64)
    threads: 1
    # The colour topic: an Image or a CompressedImage.
    image: "image"
    # Of the camera subscriptions; auto follows the publisher. (auto, reliable, best_effort)
    reliability: "auto"
    # How a frame is compared with T1; all but dinov2 are the paper's. (dinov2, histogram, dml, dml-random)
    method: "dinov2"
    # Changes that score lower are not reported. (0 to 1)
    min_score: 0.5
    # A frame of which T1 saw a smaller share is another place. (0.01 to 1)
    min_comparable: 0.2
    # Report only changes on these known instances; empty is all.
    instances: [""]
    # DINOv2's name on the Hugging Face hub, or a folder that holds it. Set at start only.
    model: "facebook/dinov2-small"
    # Where the networks run. Set at start only. (auto, cpu, cuda)
    device: "auto"
    # A detectron2 YAML that names the instances of T1; empty numbers regions. Set at start only.
    panoptic_config: ""
    # That model's weights: a .pkl, .pth or .safetensors file. Set at start only.
    panoptic_weights: ""
    # Configure and activate at start, without a lifecycle manager. Set at start only.
    autostart: true
    # Most frames served per second; 0 is no limit. (0 to 1000)
    max_rate_hz: 1.0
