package frontmatter

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxExpandedBytes = 8 << 20
	maxNesting       = 100
)

// ParseYAML returns the one document in text, which is nil if it is empty.
func ParseYAML(text string) (*yaml.Node, error) {
	dec := yaml.NewDecoder(strings.NewReader(text))
	var first *yaml.Node
	for {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return first, nil
		case err != nil:
			return nil, err
		case doc.Content[0].ShortTag() == "!!null":
		case first != nil:
			return nil, fmt.Errorf("yaml: line %d: a second document begins, and a file has only one", doc.Line)
		case expandedSize(&doc, maxExpandedBytes, 0) > maxExpandedBytes:
			return nil, fmt.Errorf("it is nested more than %d deep, or its aliases expand to more than %d MiB", maxNesting,
				maxExpandedBytes>>20)
		default:
			first = doc.Content[0]
		}
	}
}

// expandedSize measures a node with its aliases written out, but stops once past the limit.
func expandedSize(n *yaml.Node, limit, depth int) int {
	if depth > maxNesting {
		return limit + 1
	}
	if n.Alias != nil {
		n = n.Alias
	}
	size := 16 + len(n.Value)
	for _, child := range n.Content {
		if size <= limit {
			size += expandedSize(child, limit-size, depth+1)
		}
	}
	return size
}
