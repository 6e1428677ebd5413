package suggest

import "testing"

func TestClosest(t *testing.T) {
	words := []string{"pending", "placement", "node", "生产集群"}
	for typed, want := range map[string]string{
		"pendign": "pending", "PENDING": "pending", "ndoe": "node", "生产集": "生产集群", "restart": "", "": "",
	} {
		if got, _ := Closest(typed, words); got != want {
			t.Errorf("Closest(%q) = %q, want %q", typed, got, want)
		}
	}
}
