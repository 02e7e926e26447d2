module github.com/errand-go/errand/bench

go 1.26.0
