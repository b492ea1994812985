package expr

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"

	"github.com/convoke/convoke/internal/text"
)

// A table is a CSV file without its empty rows. The first row is the header.
type table struct {
	separator rune
	rows      []row
}

type row struct {
	line  int
	cells []string
}

// parseColumns reads the columns that csv.decode is asked for. They are written as a contract is.
func parseColumns(written any) ([]Field, error) {
	contract, err := ParseContract(written)
	if err != nil {
		return nil, fmt.Errorf("the columns: %w", err)
	}
	columns := contract.Type().Fields
	if len(columns) == 0 {
		return nil, errors.New(`name at least one column, as in {"amount": "number"}`)
	}
	for _, column := range columns {
		if kind := column.Type.Kind; kind == KindList || kind == KindObject || kind == KindAny {
			return nil, fmt.Errorf("the column %q must be string, integer, number, boolean or a|b|c", column.Name)
		}
	}
	return columns, nil
}

// decodeCSV returns each row as a map. With no columns, a row has every column of
// the header, as text.
func decodeCSV(source string, columns []Field) ([]any, error) {
	t, err := readTable(source, columns)
	if err != nil {
		return nil, err
	}
	var places []int
	if columns == nil {
		columns, places, err = t.allColumns()
	} else {
		places, err = t.findColumns(columns)
	}
	if err != nil {
		return nil, err
	}
	if err := t.checkRows(); err != nil {
		return nil, err
	}
	contracts := make([]*Contract, len(columns))
	for i, column := range columns {
		contracts[i] = FromType(column.Type)
	}
	out := make([]any, 0, len(t.rows)-1)
	for _, r := range t.rows[1:] {
		fields := make(map[string]any, len(columns))
		for i, column := range columns {
			if places[i] < 0 || column.Optional && r.cells[places[i]] == "" {
				continue
			}
			fields[column.Name], err = t.value(r.cells[places[i]], contracts[i])
			if err != nil {
				return nil, fmt.Errorf("line %d, column %q: %w", r.line, column.Name, err)
			}
		}
		out = append(out, fields)
	}
	return out, nil
}

// readTable reads a file as any spreadsheet saves it. It stops at the row that
// makes these columns too costly to return.
func readTable(source string, columns []Field) (table, error) {
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(norm.NFC.String(text.TrimBOM(source)))
	if line := firstWideLine(source); line > 0 {
		return table{}, fmt.Errorf("line %d has more than a million separators", line)
	}
	t := table{separator: separatorOf(source)}
	if first, rest, _ := strings.Cut(source, "\n"); len(first) == len("sep=;") && strings.EqualFold(first[:4], "sep=") {
		t.separator = rune(first[4]) // Excel's way to name it
		source = "\n" + rest
	}
	r := newCSVReader(source, t.separator)
	var maxRows int
	for {
		cells, err := r.Read()
		switch {
		case errors.Is(err, io.EOF) && len(t.rows) == 0:
			return t, errors.New("the CSV is empty, without even a header")
		case errors.Is(err, io.EOF):
			return t, nil
		case err != nil:
			return t, fmt.Errorf("the CSV cannot be read: %w", err)
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(strings.ReplaceAll(cell, "\u00a0", " "))
		}
		if filled(cells) == 0 {
			continue
		}
		line, _ := r.FieldPos(0)
		if len(t.rows) == 0 {
			maxRows = maxCost / rowCost(cells, columns)
		}
		if len(t.rows) > maxRows {
			return t, fmt.Errorf("line %d: the CSV has more than a million rows and cells together. Split the file, or name fewer columns", line)
		}
		t.rows = append(t.rows, row{line, cells})
	}
}

// firstWideLine returns the number of a line that is too costly to cut into cells, or zero.
// The reader builds a whole row before it can be refused, at some 50 bytes a cell.
func firstWideLine(source string) int {
	number := 0
	for line := range strings.Lines(source) {
		number++
		if len(line) > maxCost && strings.Count(line, ",")+strings.Count(line, ";")+strings.Count(line, "\t") > maxCost {
			return number
		}
	}
	return 0
}

// rowCost returns the least that a row costs: one, and one for each field that it must have.
func rowCost(header []string, columns []Field) int {
	cost := 1
	for _, column := range columns {
		if !column.Optional {
			cost++
		}
	}
	for _, name := range header {
		if columns == nil && name != "" {
			cost++
		}
	}
	return cost
}

func newCSVReader(source string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(source))
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.TrimLeadingSpace = separator != '\t'
	return r
}

// separatorOf returns the separator that cuts the header into the most columns.
func separatorOf(source string) rune {
	best := ','
	most := 0
	for _, separator := range ",;\t" {
		header, err := newCSVReader(strings.TrimLeft(source, " \n"), separator).Read()
		if err == nil && len(header) > most {
			best = separator
			most = len(header)
		}
	}
	return best
}

// filled returns how many cells there are, up to the last that is not empty.
func filled(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}

const headerFirst = "The header must come first: remove any title above it"

// allColumns returns the header's columns, and where each stands.
func (t table) allColumns() (columns []Field, places []int, err error) {
	header := t.rows[0]
	seen := map[string]bool{}
	for i, name := range header.cells {
		hasValue := func(r row) bool { return i < len(r.cells) && r.cells[i] != "" }
		switch {
		case name == "" && slices.ContainsFunc(t.rows, hasValue):
			return nil, nil, fmt.Errorf("line %d: column %d has values but no name. %s", header.line, i+1, headerFirst)
		case name == "":
			continue
		case seen[name]:
			return nil, nil, fmt.Errorf("line %d: two columns are named %q", header.line, clip(name))
		}
		seen[name] = true
		columns = append(columns, Field{Name: name, Type: String()})
		places = append(places, i)
	}
	return columns, places, nil
}

// findColumns returns where each column stands, or -1 for an optional one that is absent.
func (t table) findColumns(columns []Field) (places []int, err error) {
	header := t.rows[0]
	for _, column := range columns {
		matches := func(name string) bool { return looseName(name) == looseName(column.Name) }
		at := slices.IndexFunc(header.cells, matches)
		switch {
		case at < 0 && !column.Optional:
			names := text.Clip(strings.Join(header.cells[:filled(header.cells)], ", "), 120)
			return nil, fmt.Errorf("line %d has no column %q, only %s. %s", header.line, column.Name, names, headerFirst)
		case slices.ContainsFunc(header.cells[at+1:], matches):
			return nil, fmt.Errorf("line %d: two columns are named %q", header.line, column.Name)
		}
		places = append(places, at)
	}
	return places, nil
}

// checkRows refuses rows that do not fit the header, and a row of totals, which
// would be worked on like any other.
func (t table) checkRows() error {
	header := t.rows[0]
	want := filled(header.cells)
	for _, r := range t.rows[1:] {
		if len(r.cells) < want || filled(r.cells) > want {
			return fmt.Errorf("line %d has %d fields, and the header in line %d has %d. Put quotes around a value that holds %q. %s",
				r.line, len(r.cells), header.line, want, t.separator, headerFirst)
		}
	}
	const footer = 2 // rows that may follow the totals
	for i := max(len(t.rows)-1-footer, 2); i < len(t.rows) && want > 1; i++ {
		r := t.rows[i]
		label := r.cells[slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" })]
		isPlain := slices.Contains([]string{"total", "totals", "grandtotal"}, looseName(strings.TrimSuffix(label, ":")))
		if isPlain && i == len(t.rows)-1 || i > 2 && totalLabel().MatchString(label) && t.addsUp(i) {
			return fmt.Errorf("line %d starts with %q, so it holds totals and no record. Remove it", r.line, clip(label))
		}
	}
	return nil
}

// totalLabel matches how spreadsheets in some common languages start a row of totals.
// A firm may be called so too, which is why the figures must also add up.
var totalLabel = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^((grand |sub)?(totals?|totales?|totaux|totaal|sum|summe|summa|somme|somma|suma|soma|итого?)(\PL|$)|gesamt|합계|총합|合计|总计|合計|総計)`)
})

// addsUp reports whether a row has a number that is the sum of those above it.
func (t table) addsUp(row int) bool {
	for column, cell := range t.rows[row].cells[:filled(t.rows[row].cells)] {
		total, err := strconv.ParseFloat(cell, 64)
		if err != nil || total == 0 {
			continue
		}
		for _, above := range t.rows[1:row] {
			n, _ := strconv.ParseFloat(above.cells[column], 64) // text counts as zero
			total -= n
		}
		if math.Abs(total) < min(0.005*float64(row), 0.5) { // each row may have been rounded to cents
			return true
		}
	}
	return false
}

// value reads a cell. It never guesses what a comma or a point in a number means.
func (t table) value(cell string, contract *Contract) (any, error) {
	want := contract.Type()
	v := any(cell)
	switch {
	case want.Kind == KindString:
	case cell == "":
		return nil, errors.New(`the cell is empty. If it may be, put a "?" after the column's name`)
	case want.Kind.numeric() && t.separator != ',' && mayGroupThousands(cell):
		return nil, fmt.Errorf("the point in %s may mark thousands or decimals. Save the file with commas between fields", cell)
	case want.Kind == KindInteger && strings.Contains(cell, "E+"): // as Excel shortens a long id
		return nil, fmt.Errorf("%s may have lost digits in a spreadsheet. Export the column as text, with all of them", clip(cell))
	default:
		v = coerce(want, cell)
	}
	v, err := contract.Validate(v)
	switch {
	case err == nil || !want.Kind.numeric():
		return v, err
	case want.Kind == KindInteger:
		return nil, fmt.Errorf("%w. Write it plainly, as in 1234", err)
	default:
		return nil, fmt.Errorf("%w. Write it plainly, as in 1234.5", err)
	}
}

// mayGroupThousands reports whether a number is written as 1.234 is.
func mayGroupThousands(number string) bool {
	whole, decimals, _ := strings.Cut(strings.TrimPrefix(number, "-"), ".")
	return len(decimals) == 3 && len(whole) <= 3 && whole != "0" && !strings.ContainsAny(decimals, "eE")
}
