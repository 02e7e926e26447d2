module github.com/errand-go/errand

go 1.26.0

require (
	github.com/go-json-experiment/json v1.27.2 // indirect
	github.com/google/jsonschema-go v0.4.3 // indirect
	pgregory.net/rapid v1.3.0 // indirect
)
