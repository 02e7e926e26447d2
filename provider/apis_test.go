package provider_test

import (
	"net/http"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/anthropic"
	"github.com/errand-go/errand/provider/bedrock"
	"github.com/errand-go/errand/provider/google"
	"github.com/errand-go/errand/provider/openai"
)

type endpoint struct {
	url    string
	client *http.Client
	stall  time.Duration
}

// An api is a provider's client together with the tests' own knowledge of its wire.
type api struct {
	name string
	open func(e endpoint, model string) chat.Model
	read func(events []tree) transcript
}

var apis = []api{{
	name: "openai-chat", read: readChat,
	open: func(e endpoint, model string) chat.Model {
		return openai.Config{BaseURL: e.url, APIKey: "key", HTTPClient: e.client, StallTimeout: e.stall}.Chat(model)
	},
}, {
	name: "openai-responses", read: readResponses,
	open: func(e endpoint, model string) chat.Model {
		return openai.Config{BaseURL: e.url, APIKey: "key", HTTPClient: e.client, StallTimeout: e.stall}.Responses(model)
	},
}, {
	name: "anthropic", read: readAnthropic,
	open: func(e endpoint, model string) chat.Model {
		return anthropic.Config{BaseURL: e.url, APIKey: "key", HTTPClient: e.client, StallTimeout: e.stall}.Model(model)
	},
}, {
	name: "google", read: readGoogle,
	open: func(e endpoint, model string) chat.Model {
		return google.Config{BaseURL: e.url, APIKey: "key", HTTPClient: e.client, StallTimeout: e.stall}.Model(model)
	},
}, {
	name: "bedrock", read: readBedrock,
	open: func(e endpoint, model string) chat.Model {
		return bedrock.Config{BaseURL: e.url, APIKey: "key", HTTPClient: e.client, StallTimeout: e.stall}.Model(model)
	},
}}
