//! The Open Inference Protocol. `.ci/clients` also tries it with Triton's own client.

use jam_proto::scoring::inference::grpc_inference_service_client::GrpcInferenceServiceClient;
use jam_proto::scoring::inference::model_infer_request::InferInputTensor;
use jam_proto::scoring::inference::{InferTensorContents, ModelInferRequest};
use serde_json::{Value, json};

use super::fixture::{Server, assert_log_odds, model, sandbox};

fn start() -> (crate::support::Sandbox, Server) {
    let sandbox = sandbox();
    model(-2.0, 2).save(&sandbox.path("numbers.jam")).unwrap();
    let server = Server::start(&sandbox, "fraud.jam numbers.jam");
    (sandbox, server)
}

fn tensor(name: &str, shape: &[i64], data: Value) -> Value {
    json!({"name": name, "datatype": "FP64", "shape": shape, "data": data})
}

#[test]
fn rest_takes_a_tensor_for_each_column_or_one_matrix() {
    let (_sandbox, server) = start();
    let layouts = [
        vec![tensor("age", &[2], json!([20, null])), tensor("amount", &[2, 1], json!([[500], [5.5]]))],
        vec![tensor("rows", &[2, 2], json!([500, 20, 5.5, null]))],
        vec![tensor("rows", &[2, 2], json!([[500, 20], [5.5, null]]))],
    ];
    for inputs in layouts {
        let (_, reply) = server.post("/v2/models/numbers/versions/1/infer", json!({"id": "r-1", "inputs": inputs}));
        assert_eq!([&reply["model_name"], &reply["model_version"], &reply["id"]], ["numbers", "1", "r-1"]);
        let prediction = json!({"name": "prediction", "datatype": "BYTES", "shape": [2], "data": ["yes", "no"]});
        assert_eq!((&reply["outputs"][0], &reply["outputs"][1]["shape"]), (&prediction, &json!([2, 2])));
        assert_log_odds(reply["outputs"][1]["data"][2].as_f64().unwrap(), 2.25);
        assert_log_odds(reply["outputs"][2]["data"][0].as_f64().unwrap(), 1.5);
    }
    let request =
        json!({"inputs": [tensor("rows", &[2, 2], json!([null, 20, null, 20]))], "outputs": [{"name": "score"}]});
    let (_, reply) = server.post("/v2/models/numbers/infer", request);
    assert_eq!(reply["outputs"].as_array().unwrap().len(), 1);
    assert!(reply["parameters"]["warnings"].as_str().unwrap().starts_with("`amount`, row 0 and 1 more"), "{reply}");
}

#[test]
fn a_tensor_that_does_not_fit_is_refused() {
    let (_sandbox, server) = start();
    let age = tensor("age", &[2], json!([20, 40]));
    let cases = [
        (vec![], "no input"),
        (vec![age.clone()], "`amount` is absent"),
        (vec![age.clone(), tensor("amount", &[1], json!([5]))], "shape [2]"),
        (vec![age.clone(), tensor("amount", &[2], json!([5]))], "has 1 elements"),
        (vec![age.clone(), tensor("amount", &[2], json!([5, 5, 5]))], "more elements"),
        (vec![age, tensor("amount", &[2], json!([5, "much"]))], "row 1: column `amount`"),
        (vec![tensor("rows", &[1, 3], json!([1, 2, 3]))], "has 3 columns"),
        (vec![tensor("rows", &[2, 2], json!([[1, 2, 3], [4]]))], "a row of 3"),
        (vec![tensor("rows", &[-1, 2], json!([1, 2]))], "shape"),
    ];
    for (inputs, words) in cases {
        server.refuses("/v2/models/numbers/infer", json!({"inputs": inputs}), 400, &[words]);
    }
    let matrix = |shape: &[i64]| json!({"inputs": [tensor("rows", shape, json!([1, 2, 3, 4]))]});
    server.refuses("/v2/models/numbers/infer", matrix(&[i64::MAX, 2]), 413, &["rows"]);
    server.refuses("/v2/models/fraud/infer", matrix(&[1, 4]), 400, &["`city` is not a number"]);
}

#[tokio::test]
async fn grpc_reads_every_number_type_and_replies_in_the_callers_layout() {
    let (_sandbox, server) = start();
    let mut client = GrpcInferenceServiceClient::new(server.channel().await);
    let request = |datatype: &str, contents, raw: &[&[u8]]| ModelInferRequest {
        model_name: "numbers".into(),
        inputs: vec![InferInputTensor {
            name: "x".into(),
            datatype: datatype.into(),
            shape: vec![1, 2],
            contents,
            ..Default::default()
        }],
        raw_input_contents: raw.iter().map(|bytes| bytes.to_vec().into()).collect(),
        ..Default::default()
    };
    // An amount of 120 and an age of 20.
    let raw: [(&str, &[u8]); 7] = [
        ("INT8", &[120, 20]),
        ("UINT16", &[120, 0, 20, 0]),
        ("INT32", &[120, 0, 0, 0, 20, 0, 0, 0]),
        ("FP16", &[0x80, 0x57, 0x00, 0x4d]),
        ("BF16", &[0xf0, 0x42, 0xa0, 0x41]),
        ("FP32", &[0, 0, 0xf0, 0x42, 0, 0, 0xa0, 0x41]),
        ("BYTES", b"\x03\0\0\x00120\x02\0\0\x0020"),
    ];
    for (datatype, bytes) in raw {
        let outputs =
            client.model_infer(request(datatype, None, &[bytes])).await.unwrap().into_inner().raw_output_contents;
        assert_eq!(outputs[0], b"\x03\0\0\0yes"[..]);
        assert_log_odds(f32::from_le_bytes(outputs[2][..].try_into().unwrap()).into(), 1.5);
        let cut = client.model_infer(request(datatype, None, &[&bytes[..bytes.len() - 1]])).await.unwrap_err();
        assert_eq!(cut.code(), tonic::Code::InvalidArgument);
    }
    let typed = InferTensorContents { int64_contents: vec![120, 20], ..Default::default() };
    let reply = client.model_infer(request("INT64", Some(typed), &[])).await.unwrap().into_inner();
    assert_log_odds(reply.outputs[2].contents.as_ref().unwrap().fp32_contents[0].into(), 1.5);
    assert!(reply.raw_output_contents.is_empty());
}
