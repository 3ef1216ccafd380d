"""`lab check`: the guards, alone."""

import click

from ops.cli.check_changes import bundle_command, patch_command
from ops.cli.check_tasks import tasks_command

check_command = click.Group(
    "check",
    [tasks_command, patch_command, bundle_command],
    help="Check tasks, a patch or a bundle. Exits with 1 if there is a problem.",
    epilog="Example: lab check tasks tasks",
)
