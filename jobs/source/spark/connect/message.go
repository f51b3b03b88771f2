package connect

import (
	"encoding/json"

	_ "github.com/apache/spark-connect-go/spark/client/base" // registers the protocol's messages
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

const service = "/spark.connect.SparkConnectService/"

// object is a message in protobuf's JSON form. The client's generated types are internal, so they are reached by name.
type object = map[string]any

// messages returns a method's request with these fields, and an empty response.
func (s *Session) messages(method string, fields object) (request, response proto.Message, err error) {
	request, err = newMessage(method + "Request")
	if err != nil {
		return nil, nil, err
	}
	response, err = newMessage(method + "Response")
	if err != nil {
		return nil, nil, err
	}
	fields["session_id"], fields["client_type"], fields["user_context"] = s.id, s.address.userAgent, object{"user_id": s.address.user}
	text, err := json.Marshal(fields)
	if err != nil {
		return nil, nil, err
	}
	return request, response, protojson.Unmarshal(text, request)
}

func newMessage(name string) (proto.Message, error) {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("spark.connect." + name))
	if err != nil {
		return nil, err
	}
	return kind.New().Interface(), nil
}

// arrowBatch returns the Arrow stream in an ExecutePlanResponse, which is empty in one of any other kind.
func arrowBatch(response proto.Message) []byte {
	return field(field(response.ProtoReflect(), "arrow_batch").Message(), "data").Bytes()
}

// inputFiles returns the list in an AnalyzePlanResponse.
func inputFiles(response proto.Message) []string {
	list := field(field(response.ProtoReflect(), "input_files").Message(), "files").List()
	files := make([]string, list.Len())
	for i := range files {
		files[i] = list.Get(i).String()
	}
	return files
}

func field(m protoreflect.Message, name protoreflect.Name) protoreflect.Value {
	return m.Get(m.Descriptor().Fields().ByName(name))
}
