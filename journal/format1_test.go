package journal

import "testing"

func TestFormat1sValuesAreToldApartByTheirKeys(t *testing.T) {
	for key, want := range map[Key]Op{
		"fill/clerk/turn-2/call-1/hop":          Hop,
		"fill/clerk/turn-2/call-1/question/hop": Hop,
		"verify/round-1/reads-diff":             Diff,
		"loop/round-1/until":                    Value,
		"trip/hop":                              Value,
	} {
		if got := upgrade(Event{Kind: Finished, Op: Value, Key: key}).Op; got != want {
			t.Errorf("%s is a %s, want a %s", key, got, want)
		}
	}
}
