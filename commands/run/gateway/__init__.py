"""The gateway: the one way from a run to its model. It holds the real key, and counts every call itself.

aiohttp is slow to import, so it loads when a gateway starts.
"""

from commands.run.gateway.account import Account
from commands.run.gateway.asking import NoAnswer, Reply, ask
from commands.run.gateway.passes import Pass
from commands.run.gateway.service import Gateway

__all__ = ["Account", "Gateway", "NoAnswer", "Pass", "Reply", "ask"]
