"""A made-up tree of sensors."""


def write_phone(root, status="Discharging"):
    """At 61.5 degrees and 3 watts. Returns the environment that points the program at it."""
    files = {
        "thermal/thermal_zone0/type": "cpu-1-0-usr",
        "thermal/thermal_zone0/temp": 61500,
        "power_supply/battery/status": status,
        "power_supply/battery/current_now": -750000,
        "power_supply/battery/voltage_now": 4000000,
    }
    for name, value in files.items():
        path = root / "sys/class" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")
    return {"LOWBIT_SENSOR_ROOT": root}
