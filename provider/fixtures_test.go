package provider_test

import (
	"encoding/base64"
	"strings"

	"github.com/errand-go/errand/chat"
)

// A fixture is one reply in an API's two forms. $THOUGHT, $CALL and $STOP stand for two
// signatures and the reason to stop.
type fixture struct {
	plain  string
	events string // one a line
}

// Signatures differ by API, and hold every character that base64 has beyond letters and digits.
func thoughtSignature(api string) string {
	return "++//" + base64.StdEncoding.EncodeToString([]byte("thought of "+api))
}

func callSignature(api string) string {
	return "//++" + base64.StdEncoding.EncodeToString([]byte("call of "+api))
}

func (f fixture) with(api, stop string) fixture {
	r := strings.NewReplacer("$THOUGHT", thoughtSignature(api), "$CALL", callSignature(api), "$STOP", stop)
	return fixture{r.Replace(f.plain), r.Replace(f.events)}
}

// Each API's calling fixture reasons "Hmm, rain?", says "Checking.", and calls weather for
// Oslo and clock with no arguments. It reads 100 tokens, 60 of them cached, and writes 20.
// Its answering fixture says "Wet.".
type fixtures struct {
	calling, answering fixture
	stops              map[chat.Stop]string
	streamErrors       map[chat.ErrorKind]string
	refusals           []refusal
}

type refusal struct {
	kind   chat.ErrorKind
	status int
	body   string
	header string // "Name: value"
}

var openAIRefusals = []refusal{
	{
		chat.RateLimited, 429,
		`{"error":{"message":"Rate limit reached: too many tokens","type":"tokens","code":"rate_limit_exceeded"}}`,
		"Retry-After: 7",
	},
	{
		chat.Quota, 429, `{"error":{"message":"You exceeded your current quota","type":"insufficient_quota","code":null}}`,
		"",
	},
	{chat.Quota, 429, `{"error":{"message":"Limit reached","type":"x","code":"project_spend_limit_exceeded"}}`, ""},
	{chat.Quota, 402, `{"error":{"message":"Insufficient Balance"}}`, ""},
	{chat.Setup, 401, `{"error":{"message":"Incorrect API key provided","code":"invalid_api_key"}}`, ""},
	{chat.Overflow, 400, `{"error":{"message":"Too long","code":"context_length_exceeded"}}`, ""},
	{chat.Overflow, 400, `{"error":{"code":400,"message":"Too long","type":"exceed_context_size_error"}}`, ""},
	{chat.Overflow, 400, `{"object":"error","message":"This model's maximum context length is 8 tokens","code":400}`, ""},
	{
		chat.Overflow, 429,
		`{"error":{"message":"Request too large for gpt-4o on tokens per min","code":"rate_limit_exceeded"}}`, "",
	},
	{chat.Transient, 500, `{"error":{"message":"The server had an error","type":"server_error"}}`, "Retry-After-Ms: 7000"},
	{chat.Transient, 400, `{"error":"try again"}`, "X-Should-Retry: true"},
	{chat.Invalid, 500, `{"error":"do not try again"}`, "X-Should-Retry: false"},
}

var chatFixtures = fixtures{
	calling: fixture{
		`{"model":"m","choices":[{"finish_reason":"$STOP","message":{"content":"Checking.","reasoning":"Hmm, rain?","reasoning_details":[{"type":"reasoning.text","text":"Hmm, rain?","index":0,"signature":"$THOUGHT"}],"tool_calls":[{"id":"call_1","function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"},"extra_content":{"google":{"thought_signature":"$CALL"}}},{"id":"call_2","function":{"name":"clock"}}]}}],"usage":{"prompt_tokens":100,"completion_tokens":20,"prompt_tokens_details":{"cached_tokens":60}}}`,
		`{"model":"m","choices":[{"delta":{"reasoning":"Hmm,","reasoning_details":[{"type":"reasoning.text","text":"Hmm,","index":0}]}}]}
{"choices":[{"delta":{"reasoning":" rain?","reasoning_details":[{"type":"reasoning.text","text":" rain?","index":0}]}}]}
{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"$THOUGHT"}]}}]}
{"choices":[{"delta":{"content":"Check"}}],"obfuscation":"a"}
{"choices":[{"delta":{"content":"ing\u002e"}}],"obfuscation":"bcd"}
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"call_1","function":{"name":"weather","arguments":"{\"city\":"},"extra_content":{"google":{"thought_signature":"$CALL"}}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":1,"id":"call_2","function":{"name":"clock","arguments":""}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\"Oslo\"}"}}]}}]}
{"choices":[{"delta":{},"finish_reason":"$STOP"}]}
{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":20,"prompt_tokens_details":{"cached_tokens":60}}}
[DONE]`,
	},
	answering: fixture{
		`{"choices":[{"finish_reason":"stop","message":{"content":"Wet."}}]}`,
		`{"choices":[{"finish_reason":"stop","delta":{"content":"Wet."}}]}` + "\n[DONE]",
	},
	stops: map[chat.Stop]string{chat.Done: "tool_calls", chat.CutOff: "length", chat.Refused: "content_filter"},
	streamErrors: map[chat.ErrorKind]string{
		chat.Transient:   `{"error":{"message":"Sorry","type":"server_error"}}`,
		chat.RateLimited: `{"error":{"message":"Sorry","code":429}}`,
		chat.Quota:       `{"choices":[{"delta":{},"error":{"message":"Sorry","code":402}}]}`,
	},
	refusals: openAIRefusals,
}

const (
	reasoningItem = `{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"Hmm, rain?"}],"encrypted_content":"$THOUGHT"}`
	messageItem   = `{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"Checking."}]}`
	weatherItem   = `{"type":"function_call","id":"fc_1","call_id":"call_1","name":"weather","arguments":"{\"city\":\"Oslo\"}"}`
	clockItem     = `{"type":"function_call","id":"fc_2","call_id":"call_2","name":"clock","arguments":""}`
	responseEnd   = `"model":"m",$STOP,"usage":{"input_tokens":100,"output_tokens":20,"input_tokens_details":{"cached_tokens":60}}`
	wetResponse   = `{"status":"completed","output":[{"type":"message","content":[{"type":"output_text","text":"Wet."}]}]}`
)

var responsesFixtures = fixtures{
	calling: fixture{
		`{"output":[` + reasoningItem + "," + messageItem + "," + weatherItem + "," + clockItem + `],` + responseEnd + `}`,
		`{"type":"response.created","response":{"status":"in_progress","output":[]}}
{"type":"response.reasoning_summary_text.delta","sequence_number":1,"delta":"Hmm,"}
{"type":"response.reasoning_summary_text.delta","sequence_number":2,"delta":" rain?"}
{"type":"response.output_item.done","output_index":0,"item":` + reasoningItem + `}
{"type":"response.output_text.delta","sequence_number":9,"delta":"Check"}
{"type":"response.output_text.delta","sequence_number":10,"delta":"ing."}
{"type":"response.output_item.done","output_index":1,"item":` + messageItem + `}
{"type":"response.output_item.done","output_index":3,"item":` + clockItem + `}
{"type":"response.output_item.done","output_index":2,"item":` + weatherItem + `}
{"type":"response.completed","response":{` + responseEnd + `}}`,
	},
	answering: fixture{
		wetResponse, `{"type":"response.output_text.delta","delta":"Wet."}` + "\n" +
			`{"type":"response.completed","response":` + wetResponse + `}`,
	},
	stops: map[chat.Stop]string{
		chat.Done:    `"status":"completed"`,
		chat.CutOff:  `"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"}`,
		chat.Refused: `"status":"incomplete","incomplete_details":{"reason":"content_filter"}`,
	},
	streamErrors: map[chat.ErrorKind]string{
		chat.Transient:   `{"type":"response.failed","response":{"status":"failed","error":{"code":"server_error","message":"Sorry"}}}`,
		chat.RateLimited: `{"type":"error","code":"rate_limit_exceeded","message":"Sorry"}`,
		chat.Quota:       `{"type":"error","error":{"type":"insufficient_quota","message":"Sorry"}}`,
		chat.Overflow:    `{"type":"error","code":"context_length_exceeded","message":"Sorry"}`,
	},
	refusals: openAIRefusals,
}

var anthropicFixtures = fixtures{
	calling: fixture{
		`{"type":"message","model":"m","content":[{"type":"thinking","thinking":"Hmm, rain?","signature":"$THOUGHT"},{"type":"text","text":"Checking."},{"type":"tool_use","id":"call_1","name":"weather","input":{"city":"Oslo"}},{"type":"tool_use","id":"call_2","name":"clock","input":{}}],"stop_reason":"$STOP","usage":{"input_tokens":40,"cache_read_input_tokens":60,"output_tokens":20}}`,
		`{"type":"message_start","message":{"model":"m","content":[],"usage":{"input_tokens":40,"cache_read_input_tokens":60,"output_tokens":1}}}
{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}
{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Hmm, rain?"}}
{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"$THOUGHT"}}
{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}
{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Check"}}
{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"ing."}}
{"type":"ping"}
{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"call_1","name":"weather","input":{}}}
{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"city\":"}}
{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"\"Oslo\"}"}}
{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"call_2","name":"clock","input":{}}}
{"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":""}}
{"type":"message_delta","delta":{"stop_reason":"$STOP"},"usage":{"output_tokens":20}}
{"type":"message_stop"}`,
	},
	answering: fixture{`{"content":[{"type":"text","text":"Wet."}],"stop_reason":"end_turn"}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"Wet."}}` + "\n" +
			`{"type":"message_stop"}`},
	stops: map[chat.Stop]string{
		chat.Done: "tool_use", chat.CutOff: "max_tokens", chat.Refused: "refusal", chat.Paused: "pause_turn",
	},
	streamErrors: map[chat.ErrorKind]string{
		chat.Transient:   `{"type":"error","error":{"type":"overloaded_error","message":"Sorry"}}`,
		chat.RateLimited: `{"type":"error","error":{"type":"rate_limit_error","message":"Sorry"}}`,
		chat.Invalid:     `{"type":"error","error":{"type":"invalid_request_error","message":"Sorry"}}`,
	},
	refusals: []refusal{
		{
			chat.RateLimited, 429, `{"type":"error","error":{"type":"rate_limit_error","message":"Slow down"}}`,
			"Retry-After: 7",
		},
		{
			chat.Quota, 429,
			`{"type":"error","error":{"type":"rate_limit_error","message":"No","details":{"error_code":"enforced_spend_limit_reached"}}}`, "",
		},
		{
			chat.Quota, 400,
			`{"type":"error","error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, "",
		},
		{
			chat.Quota, 400,
			`{"type":"error","error":{"type":"invalid_request_error","message":"You have reached your specified API usage limits"}}`, "",
		},
		{chat.Setup, 401, `{"type":"error","error":{"type":"authentication_error","message":"invalid x-api-key"}}`, ""},
		{
			chat.Overflow, 400,
			`{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9 tokens > 8 maximum"}}`, "",
		},
		{chat.Overflow, 413, `{"type":"error","error":{"type":"request_too_large","message":"Too many bytes"}}`, ""},
		{chat.Transient, 529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, ""},
	},
}

const (
	geminiCalls = `{"functionCall":{"id":"call_1","name":"weather","args":{"city":"Oslo"}},"thoughtSignature":"$CALL"},{"functionCall":{"id":"call_2","name":"clock"}}`
	geminiEnd   = `"modelVersion":"m","usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":60,"candidatesTokenCount":20}`
	geminiWet   = `{"candidates":[{"content":{"parts":[{"text":"Wet."}]},"finishReason":"STOP"}]}`
)

var googleFixtures = fixtures{
	calling: fixture{
		`{"candidates":[{"content":{"parts":[{"text":"Hmm, rain?","thought":true,"thoughtSignature":"$THOUGHT"},{"text":"Checking."},` + geminiCalls + `]},"finishReason":"$STOP"}],` + geminiEnd + `}`,
		`{"candidates":[{"content":{"parts":[{"text":"Hmm, rain?","thought":true,"thoughtSignature":"$THOUGHT"}]}}]}
{"candidates":[{"content":{"parts":[{"text":"Check"}]}}]}
{"candidates":[{"content":{"parts":[{"text":"ing."}]}}]}
{"candidates":[{"content":{"parts":[` + geminiCalls + `]}}]}
{"candidates":[{"content":{"parts":[{"text":""}]},"finishReason":"$STOP"}],` + geminiEnd + `}`,
	},
	answering: fixture{geminiWet, geminiWet},
	stops: map[chat.Stop]string{
		chat.Done: "STOP", chat.CutOff: "MAX_TOKENS", chat.Refused: "RECITATION", chat.Malformed: "MALFORMED_FUNCTION_CALL",
	},
	streamErrors: map[chat.ErrorKind]string{
		chat.Transient:   `{"error":{"code":503,"message":"Sorry","status":"UNAVAILABLE"}}`,
		chat.RateLimited: `[{"error":{"code":429,"message":"Sorry","status":"RESOURCE_EXHAUSTED"}}]`,
	},
	refusals: []refusal{
		{
			chat.RateLimited, 429,
			`{"error":{"code":429,"message":"You exceeded your current quota, please check your plan and billing details.","details":[{"violations":[{"quotaId":"RequestsPerMinute"}]},{"retryDelay":"7s"}]}}`, "",
		},
		{
			chat.Quota, 429,
			`[{"error":{"code":429,"message":"You exceeded your current quota","details":[{"violations":[{"quotaId":"RequestsPerDayPerProject"}]},{"retryDelay":"3s"}]}}]`, "",
		},
		{chat.Setup, 400, `{"error":{"code":400,"message":"API key not valid.","status":"INVALID_ARGUMENT"}}`, ""},
		{chat.Setup, 401, `{"error":{"code":401,"message":"No","status":"UNAUTHENTICATED"}}`, ""},
		{
			chat.Overflow, 400,
			`{"error":{"code":400,"message":"The input token count exceeds the maximum number of tokens allowed"}}`, "",
		},
		{chat.Transient, 503, `{"error":{"code":503,"message":"The model is overloaded."}}`, ""},
	},
}

// Bedrock's events start with their name.
var bedrockFixtures = fixtures{
	calling: fixture{
		`{"output":{"message":{"content":[{"reasoningContent":{"reasoningText":{"text":"Hmm, rain?","signature":"$THOUGHT"}}},{"text":"Checking."},{"toolUse":{"toolUseId":"call_1","name":"weather","input":{"city":"Oslo"}}},{"toolUse":{"toolUseId":"call_2","name":"clock","input":{}}}]}},"stopReason":"$STOP","usage":{"inputTokens":40,"cacheReadInputTokens":60,"outputTokens":20}}`,
		`messageStart {"role":"assistant"}
contentBlockDelta {"contentBlockIndex":0,"delta":{"reasoningContent":{"text":"Hmm, rain?"}}}
contentBlockDelta {"contentBlockIndex":0,"delta":{"reasoningContent":{"signature":"$THOUGHT"}}}
contentBlockDelta {"contentBlockIndex":1,"delta":{"text":"Check"},"p":"abc"}
contentBlockDelta {"contentBlockIndex":1,"delta":{"text":"ing."},"p":"a"}
contentBlockStart {"contentBlockIndex":2,"start":{"toolUse":{"toolUseId":"call_1","name":"weather"}}}
contentBlockDelta {"contentBlockIndex":2,"delta":{"toolUse":{"input":"{\"city\":"}}}
contentBlockDelta {"contentBlockIndex":2,"delta":{"toolUse":{"input":"\"Oslo\"}"}}}
contentBlockStart {"contentBlockIndex":3,"start":{"toolUse":{"toolUseId":"call_2","name":"clock"}}}
messageStop {"stopReason":"$STOP"}
metadata {"usage":{"inputTokens":40,"cacheReadInputTokens":60,"outputTokens":20}}`,
	},
	answering: fixture{`{"output":{"message":{"content":[{"text":"Wet."}]}},"stopReason":"end_turn"}`,
		`contentBlockDelta {"contentBlockIndex":0,"delta":{"text":"Wet."}}` + "\n" + `messageStop {"stopReason":"end_turn"}`},
	stops: map[chat.Stop]string{
		chat.Done: "tool_use", chat.CutOff: "model_context_window_exceeded", chat.Refused: "guardrail_intervened",
		chat.Malformed: "malformed_tool_use",
	},
	streamErrors: map[chat.ErrorKind]string{
		chat.Transient:   `modelStreamErrorException {"message":"Sorry"}`,
		chat.RateLimited: `throttlingException {"message":"Sorry"}`,
		chat.Invalid:     `validationException {"message":"Sorry"}`,
	},
	refusals: []refusal{
		{chat.RateLimited, 429, `{"message":"Too many tokens, please wait before trying again."}`, "X-Amz-Retry-After: 7000"},
		{
			chat.Quota, 429, `{"message":"Too many tokens per day, please wait before trying again."}`,
			"X-Amzn-Errortype: ThrottlingException:http://internal",
		},
		{chat.Quota, 400, `{"message":"No"}`, "X-Amzn-Errortype: ServiceQuotaExceededException"},
		{chat.Setup, 403, `{"Message":"Not allowed"}`, "X-Amzn-Errortype: AccessDeniedException"},
		{chat.Overflow, 400, `{"message":"Input is too long for requested model."}`, "X-Amzn-Errortype: ValidationException"},
		{chat.Transient, 429, `{"message":"Not ready"}`, "X-Amzn-Errortype: ModelNotReadyException"},
		{chat.Transient, 424, `{"message":"Broke"}`, "X-Amzn-Errortype: ModelStreamErrorException"},
		{chat.Transient, 503, `{"message":"Unavailable"}`, "X-Amzn-Errortype: ServiceUnavailableException"},
	},
}
