from vlbench.models.albef.wrapper import Albef

__all__ = ["Albef"]
