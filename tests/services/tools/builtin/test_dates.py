import datetime


def test_dates(shed):
    now = datetime.datetime.fromisoformat(shed.value("date_time", timezone="tokyo")["iso"])
    assert now.utcoffset() == datetime.timedelta(hours=9)
    assert abs(now - datetime.datetime.now(datetime.UTC)) < datetime.timedelta(minutes=5)
    spring = shed.value("date_time", timezone="Europe/Paris", date="2030-03-30T08:00Z", add_days=1)
    assert (spring["iso"], spring["weekday"]) == ("2030-03-31T09:00:00+02:00", "Sunday")
    assert shed.value("date_time", date="2028-03-01", add_days=-1)["date"] == "2028-02-29"
    for zone, time in {"GMT+2": "14:00:00+02:00", "utc-3:30": "08:30:00-03:30", "+0545": "17:45:00+05:45"}.items():
        assert shed.value("date_time", timezone=zone, date="2030-01-01T12:00Z")["iso"] == f"2030-01-01T{time}"
    assert shed.value("date_time", timezone="Europe/Paris", date="2030-03-30T02:30", add_days=1)["time"] == "03:30:00"
    assert "Europe/London" in shed.error("date_time", timezone="Europe/Londn")["message"]
    assert "not a date" in shed.error("date_time", date="03/04/30")["message"]
    assert "out of range" in shed.error("date_time", add_days=10**8)["message"]
