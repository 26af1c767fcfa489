"""The picking and change-detection nodes. They activate themselves, and are started again if they die."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from canoseg_ros.nodes import table


def node(entry: table.Entry) -> Node:
    # With its type given, a catalog named 007 stays text.
    typed = {name: ParameterValue(value, value_type=type(value)) for name, value in entry.parameters.items()}
    return Node(
        package=table.PACKAGE,
        executable=entry.name,
        name=entry.name,
        namespace=entry.namespace,
        parameters=[*entry.parameter_files, typed],
        additional_env=entry.environment,
        output="screen",
        respawn=True,
        respawn_delay=1.0,
    )


def processes(context: LaunchContext) -> list[Node]:
    arguments = context.launch_configurations
    for warning in table.misspelt(arguments):
        get_logger().warning(warning)
    entries = table.entries(arguments)
    nodes = [node(entry) for entry in entries]
    if table.is_on(arguments, "rviz"):
        nodes.insert(
            0,  # if RViz is not installed, launch stops here, and would leave earlier nodes running
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=entries[0].namespace,
                arguments=["-d", str(table.config_file("picking.rviz"))],
                parameters=[{"use_sim_time": table.is_on(arguments, "use_sim_time")}],
            ),
        )
    if not table.is_on(arguments, "demo"):
        return nodes
    make_sample = Node(
        package=table.PACKAGE,
        executable="make_sample",
        arguments=[str(table.sample_folder())],
        output="screen",
        on_exit=lambda event, _: nodes if event.returncode == 0 else [],
    )
    return [make_sample]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in table.ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=processes)])
