"""What can be set wrong or broken on the emulated rig. Terminals and valves count from 1."""

from bof_core.yamlfile import Section


class Switches(Section):
    # The bus
    terminals: tuple[str, ...] | None = None
    """What is on the rail, if that is not what the rig file says. Read at power-up."""
    cable_pulled: bool = False
    answering: int | None = None
    """The rail is broken after this many terminals."""
    holds_replies: bool = False
    """Replies pile up, and arrive together when this is switched off."""
    lag_cycles: int = 0
    """Process data comes back from this many cycles ago, with a correct working counter."""
    mailbox_delay_s: float = 0.0
    refuses_safe_op: dict[int, int] = {}  # noqa: RUF012
    """The AL status code with which a terminal refuses."""
    ignores_writes: tuple[tuple[int, int], ...] = ()
    """Objects (index, subindex) whose writes are acknowledged and lost. Index 0x420 is the watchdog time."""
    missing_pdos: tuple[int, ...] = ()
    """Current terminals with only one output PDO assigned, or inputs with no PDO. Read at power-up."""
    watchdog_leaves_op: bool = False
    watchdog_dead: bool = False

    # The current terminals
    used_before: bool = False
    """They have stored a gain, an offset, and to hold their outputs when frames stop. Read at power-up."""
    coil_power: bool = True
    open_coils: tuple[int, ...] = ()
    shorted_coils: tuple[int, ...] = ()
    current_gain: float = 1.0
    """The current that flows, for each ampere that the description leads one to expect."""
    scales_to_limit: bool = False
    """An output of 32767 stands for the limit that was set, not for the nominal current."""
    limit_dead: bool = False
    readback_at_nominal: int = 32767

    # The air
    dead_band_shifts_a: dict[int, float] = {}  # noqa: RUF012
    """How much later than the catalogue says a valve opens."""
    pressure_gain: float = 1.0
    """The pressure at the transmitter, for each pascal in the twin."""
    broken_wire: bool = False
    frozen_input: bool = False
