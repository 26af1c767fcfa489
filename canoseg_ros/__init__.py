# The generated `canoseg_ros.msg` and `canoseg_ros.srv` may live in another folder. The API is `canoseg_ros.api`.
__path__ = __import__("pkgutil").extend_path(__path__, __name__)
