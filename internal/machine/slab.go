package machine

// A slab keeps values in arrays that grow with its use. What a large run keeps then lies
// together, not among the garbage of its requests, where it would hold on to whole pages.
type slab[T any] struct {
	free  []T
	taken int
}

func (s *slab[T]) keep(v T) *T {
	if len(s.free) == 0 {
		s.free = make([]T, min(1+s.taken/8, 64))
	}
	p := &s.free[0]
	*p, s.free, s.taken = v, s.free[1:], s.taken+1
	return p
}
