package chat

// A Describer is a [Model] that knows its limits and prices.
type Describer interface {
	Info() Info
}

// Info is what is known of a model. A zero field is unknown.
type Info struct {
	// Window is the most tokens that a request and its reply may hold together.
	Window int `json:"window,omitzero"`
	// MaxInput is the most tokens of a request, where that has a lower limit of its own.
	MaxInput int `json:"max_input,omitzero"`
	// MaxOutput is the most tokens of a reply.
	MaxOutput int `json:"max_output,omitzero"`
	// Tiers holds the prices in dollars, by rising size of the request. Most models have one tier.
	Tiers []Tier `json:"tiers,omitempty"`
	// Fallbacks describes the models that may answer in its place.
	Fallbacks []Info `json:"-"`
}

// Describe returns what m knows of itself, which may be nothing.
func Describe(m Model) Info {
	if d, ok := m.(Describer); ok {
		return d.Info()
	}
	return Info{}
}

// Prices are per million tokens. Those of the cache default to Input.
type Prices struct {
	Input      float64 `json:"input,omitzero"`
	Output     float64 `json:"output,omitzero"`
	CacheRead  float64 `json:"cache_read,omitzero"`
	CacheWrite float64 `json:"cache_write,omitzero"`
}

// A Tier prices the whole of a request that has more than Above input tokens.
type Tier struct {
	Above int `json:"above,omitzero"`
	Prices
}

// A Share is the part of a request's usage that a fallback model had, with that model's prices.
type Share struct {
	Usage Usage `json:"usage,omitzero"`
	// Overflowed says that the request was too large for it.
	Overflowed bool   `json:"overflowed,omitzero"`
	Tiers      []Tier `json:"tiers,omitempty"`
}
