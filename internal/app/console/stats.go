package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

const (
	// maxStatsRuns bounds the journals that one page folds.
	maxStatsRuns = 1000
	// maxColumns bounds the chart. In a longer period, a column stands for several days.
	maxColumns  = 90
	usualPeriod = "7d"
	maxRanked   = 12
)

type statsView struct {
	journal.Stats
	Periods []choice
	// Cut says that the period has more runs than were counted.
	Cut bool
	// Command gives the same figures at a terminal.
	Command  string
	Chart    chart
	Rankings []ranking
}

// A chart is the cost over a period, from Since until today.
type chart struct {
	// Since is zero for a period without a start. Otherwise the first day counts from then.
	Since time.Time
	// Days is how many a column stands for.
	Days    int
	Columns []column
	Peak    model.USD
}

// A column is the cost of the days from Day on. Its measures are fractions of the chart.
type column struct {
	Day                 time.Time
	Runs                int
	USD                 model.USD
	X, Y, Width, Height float64
	Middle              float64
	Labelled            bool
}

// A ranking is a bar chart of the largest rows of one list.
type ranking struct {
	Title, Unit string
	Priced      bool
	Rows        []ranked
	// More counts the rows that were left out.
	More int
}

type ranked struct {
	journal.Row
	Share float64
}

func (c *console) stats(v visit) (page, error) {
	since, periods, err := period(v, usualPeriod)
	if err != nil {
		return page{}, err
	}
	s, err := journal.StatsOf(v.Context(), c.Runtime.Store(), c.ours(journal.Query{Since: since, Limit: maxStatsRuns}))
	if err != nil {
		return page{}, err
	}
	view := statsView{Stats: s, Periods: periods, Cut: s.Total.Count == maxStatsRuns, Rankings: []ranking{
		rank("Cost by workflow", "Runs", true, s.Workflows),
		rank("Cost by model", "Calls", true, s.Models),
		rank("Cost by agent", "Runs", true, s.Agents),
		rank("Tool use", "Calls", false, s.Tools),
	}}
	view.Command = "convoke stats --here"
	if !since.IsZero() {
		view.Command += " --since " + cmp.Or(v.FormValue("since"), usualPeriod)
	}
	if view.Cut { // earlier days were not counted, and must not look free
		since = time.Time{}
	}
	view.Chart = chartOf(s.Days, since.UTC(), time.Now().UTC())
	return page{template: "stats", Title: "Stats", Section: "stats", Refresh: refreshSlow, Data: view}, nil
}

// rank takes rows that have their largest first.
func rank(title, unit string, priced bool, rows []journal.Row) ranking {
	r := ranking{Title: title, Unit: unit, Priced: priced, More: max(len(rows)-maxRanked, 0)}
	for _, row := range rows[:len(rows)-r.More] {
		size := share(row.Count, rows[0].Count)
		if priced {
			size = share(row.Usage.USD, rows[0].Usage.USD)
		}
		r.Rows = append(r.Rows, ranked{row, size})
	}
	return r
}

// chartOf covers each day of a period, whether or not anything ran on it. A period
// without a start begins with the first of days, which are in order.
func chartOf(days []journal.Row, since, now time.Time) chart {
	const day = 24 * time.Hour
	dateOf := func(r journal.Row) time.Time {
		date, _ := time.Parse(time.DateOnly, r.Name) // the fold wrote it
		return date
	}
	first := cmp.Or(since, now).Truncate(day)
	last := now.Truncate(day)
	for _, d := range days { // a run's machine may have had another time
		first = slices.MinFunc([]time.Time{first, dateOf(d)}, time.Time.Compare)
		last = latest(last, dateOf(d))
	}
	length := int(last.Sub(first)/day) + 1
	c := chart{Since: since, Days: (length + maxColumns - 1) / maxColumns}
	c.Columns = make([]column, (length+c.Days-1)/c.Days)
	for _, d := range days {
		col := &c.Columns[int(dateOf(d).Sub(first)/day)/c.Days]
		col.Runs += d.Count
		col.USD += d.Usage.USD
		c.Peak = max(c.Peak, col.USD)
	}
	slot := 1 / float64(len(c.Columns))
	every := (len(c.Columns) + 2) / 3
	for i := range c.Columns {
		col := &c.Columns[i]
		col.Day = first.AddDate(0, 0, i*c.Days)
		col.Middle = (float64(i) + 0.5) * slot
		col.Width = min(0.6*slot, 0.1)
		col.Height = share(col.USD, c.Peak)
		col.X = col.Middle - col.Width/2
		col.Y = 1 - col.Height
		col.Labelled = (len(c.Columns)-1-i)%every == 0
	}
	return c
}

// Date writes a day of the chart, with its year if the chart has more than one.
func (c chart) Date(day time.Time) string {
	if c.Columns[0].Day.Year() != c.Columns[len(c.Columns)-1].Day.Year() {
		return day.Format("2 Jan 2006")
	}
	return day.Format("2 Jan")
}
