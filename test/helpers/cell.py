"""The two picking nodes as processes, with a camera that the test drives."""

import threading
import time
from contextlib import contextmanager

import numpy as np
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter

from canoseg_ros.frames.messages import stamp_s
from canoseg_ros.msg import PlaneArray
from canoseg_ros.nodes.sample_camera import CameraPublisher, sample_frames


class Cell:
    def __init__(self, graph, sample, namespace="/canoseg", qos=2):
        self.graph, self.namespace = graph, namespace
        self.frame = sample_frames(sample)[0]
        self.camera = CameraPublisher(graph.node, f"{namespace}/cam", qos)
        self.planes = graph.listen(PlaneArray, f"{namespace}/planes")

    def start(self, catalog, **arguments):
        self.arguments = {"catalog": catalog, "image": "cam/image_raw", "namespace": self.namespace, **arguments}
        self.processes = {name: self.graph.start(name, **self.arguments) for name in ("registration", "segmentation")}
        return self

    def repeat(self, publish, done, what):
        """Publish a few times a second until `done` gives something."""
        last_s = 0

        def step():
            nonlocal last_s
            if not (found := done()) and time.monotonic() > last_s + 0.3:
                last_s = time.monotonic()
                publish()
            return found

        return self.graph.wait(step, what)

    def result(self, publish=None, that=lambda result: True):
        """A result for one of the frames that `publish(header)` sends from now on."""
        stamps, seen = [], len(self.planes)

        def send():
            header = self.camera.header()
            (publish or self.publish)(header)
            stamps.append(header.stamp)

        def answered():
            return next((r for r in self.planes[seen:] if r.header.stamp in stamps and that(r)), None)

        return self.repeat(send, answered, "a result")

    def posed(self, publish=None):
        """A result with a grasp, which the first may lack while CameraInfo is still being discovered."""
        return self.result(publish, lambda result: any(plane.has_grasp for plane in result.planes))

    def complaint(self, publish, text, node="registration"):
        """The node's status, once the frames of `publish(header)` have made it say `text`."""
        name = f"{self.namespace}/{node}"
        self.graph.statuses.pop(name, None)

        def said():
            status = self.graph.statuses.get(name)
            return status if status and text in status.message else None

        return self.repeat(lambda: publish(self.camera.header()), said, f"{name} to say {text!r}")

    def publish(self, header):
        self.camera.publish(self.frame, header)

    @contextmanager
    def streaming(self, publish=None, period_s=0.2):
        stop = threading.Event()

        def stream():
            while not stop.wait(period_s):
                (publish or self.publish)(self.camera.header())

        (thread := threading.Thread(target=stream)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def call(self, kind, service, **request):
        return self.graph.call(kind, f"{self.namespace}/{service}", **request)

    def set(self, node, **values):
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        return self.call(SetParametersAtomically, f"{node}/set_parameters_atomically", parameters=parameters).result

    def transition(self, node, label):
        return self.call(ChangeState, f"{node}/change_state", transition=Transition(label=label)).success

    def partner(self, heard, result):
        """The message among `heard` with the result's stamp."""
        return next((message for message in heard if stamp_s(message) == stamp_s(result)), None)


def objects_in(result):
    return {plane.object for plane in result.planes}


def position_of(pose):
    return np.array([pose.position.x, pose.position.y, pose.position.z])


def worst_error_m(result, truth):
    """How far any well visible face's position is from that of a true face with its name."""
    real = [(face["object"], np.array(face["camera_from_face"])[:3, 3]) for face in truth["0000.jpg"]["faces"]]
    return max(
        min(np.linalg.norm(position_of(plane.pose) - at) for name, at in real if name == plane.object)
        for plane in result.planes
        if plane.visible > 0.8 and plane.face == "front"
    )
