package main

import (
	"strings"
	"testing"
)

func TestReviewReportsWhatEachReviewerFound(t *testing.T) {
	report, err := review(t.Context(), "review.yaml", "testdata/shop")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"Queries built from text:\norders.py:2:", "Unfinished work:\norders.py:6:"} {
		if !strings.Contains(report, want) {
			t.Errorf("%q is not in:\n%s", want, report)
		}
	}
}
