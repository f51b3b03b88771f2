package expr

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// timeParts is what to_timestamp or to_date has read. As in PostgreSQL, a part that is 0 counts as not given.
type timeParts struct {
	year, month, day, dayOfYear, isoWeek int64
	// weekday is 1 for Sunday. It matters only beside isoWeek.
	weekday int64

	hour, minute, second, millis, micros int64
	// halfOfDay is 1 for PM.
	halfOfDay      int64
	hasTwelveHours bool
	// precision is the number of digits to which FF1 to FF6 round the seconds.
	precision int

	offsetHours, offsetMinutes int64
	isWest                     bool
}

var (
	errNoYear      = errors.New("it has no year, and the years are 1 to 9999")
	errTimeOfDay   = errors.New("there is no such time of day")
	errOffsetRange = errors.New("the offset is not from -15:59 to +15:59")
)

// date checks the time of day, and then drops it.
func (p *timeParts) date() (int64, error) {
	if _, err := p.sinceMidnight(); err != nil {
		return 0, err
	}
	return p.calendarDay()
}

func (p *timeParts) timestamp() (int64, error) {
	clock, err := p.sinceMidnight()
	if err != nil {
		return 0, err
	}
	date, err := p.calendarDay()
	if err != nil {
		return 0, err
	}
	instant := date + clock
	if p.precision > 0 {
		// PostgreSQL rounds a half away from the year 2000.
		step := powerOfTen(6 - p.precision)
		instant += (step - boolInt(instant < year2000)) / 2
		instant -= floorMod(instant, step)
	}
	return checkTimestamp(instant)
}

// sinceMidnight returns the time from the date's midnight in UTC, which the offset can make negative.
func (p *timeParts) sinceMidnight() (int64, error) {
	within := func(n, limit int64) bool { return 0 <= n && n < limit }
	hour, fraction := p.hour, p.millis*1000+p.micros
	if p.hasTwelveHours {
		if hour < 1 || hour > 12 {
			return 0, fmt.Errorf("a 12-hour clock has no hour %d; use HH24 without AM or PM", hour)
		}
		hour = hour%12 + 12*p.halfOfDay
	}
	switch {
	case !within(hour, 24) || !within(p.minute, 60) || !within(p.second, 60) || !within(fraction, perSecond):
		return 0, errTimeOfDay
	case !within(p.offsetHours, 16) || !within(p.offsetMinutes, 60):
		return 0, errOffsetRange
	}
	offset := p.offsetHours*perHour + p.offsetMinutes*perMinute
	if p.isWest {
		offset = -offset
	}
	return hour*perHour + p.minute*perMinute + p.second*perSecond + fraction - offset, nil
}

func (p *timeParts) calendarDay() (int64, error) {
	if p.year == 0 {
		return 0, errNoYear
	}
	newYear, err := calendarDate(p.year, 1, 1)
	if err != nil {
		return 0, err
	}
	if p.isoWeek != 0 {
		// January 4 is always in the first week.
		days := (p.isoWeek - 1) * 7
		switch {
		case p.weekday > 1:
			days += p.weekday - 2
		case p.weekday != 0:
			days += 6
		}
		return addDays(truncate(newYear+3*perDay, week), days)
	}
	month, day := cmp.Or(p.month, 1), cmp.Or(p.day, 1)
	if p.dayOfYear != 0 && (month <= 1 || day <= 1) {
		// The day of the year supplies the month and the day, each unless it is given as more than 1.
		t := utc(newYear).AddDate(0, 0, int(p.dayOfYear-1))
		if int64(t.Year()) != p.year {
			return 0, fmt.Errorf("the year %d has no day %d", p.year, p.dayOfYear)
		}
		if month <= int64(time.January) {
			month = int64(t.Month())
		}
		if day <= 1 {
			day = int64(t.Day())
		}
	}
	return calendarDate(p.year, month, day)
}
