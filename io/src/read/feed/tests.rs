use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;

use super::*;

fn wanted() -> Wanted {
    Wanted { time: Some("at".into()), numbers: vec!["amount".into()], texts: vec!["city".into()], ..Wanted::default() }
}

fn start(path: &Path) -> Flow {
    let expected = ["at", "amount", "city"].map(String::from);
    Feed::open(&[path], &ReadOptions::default(), &expected).unwrap().start(wanted()).unwrap()
}

fn shown(wave: &[Arrival]) -> Vec<String> {
    let show = |rows: &Arrival, row| format!("{} {} {}", rows.times[row], rows.numbers(row)[0], rows.texts(0).get(row));
    wave.iter().flat_map(|rows| (0..rows.rows()).map(move |row| show(rows, row))).collect()
}

fn from_file(content: impl AsRef<[u8]>) -> Result<Vec<String>, ReadError> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    start(file.path()).rest().map(|wave| shown(&wave))
}

/// Each piece is written only once the row of the one before has been delivered.
fn from_slow_pipe(pieces: &[Vec<u8>]) -> Result<Vec<String>, ReadError> {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let (mut flow, mut rows) = (None, Vec::new());
    for piece in pieces {
        writer.write_all(piece).unwrap();
        let flow = flow.get_or_insert_with(|| start(Path::new(&format!("/dev/fd/{}", reader.as_raw_fd()))));
        let waves = std::iter::repeat_with(|| flow.next_wave().map(Option::unwrap)).take(600);
        let mut with_rows = waves.filter(|wave| !wave.as_ref().is_ok_and(Vec::is_empty));
        rows.extend(shown(&with_rows.next().expect("the row is held back")?));
    }
    drop(writer);
    assert!(flow.unwrap().rest()?.is_empty());
    Ok(rows)
}

#[test]
fn a_pipe_gives_each_row_before_the_next_is_written() {
    let utf8 = |text: &str| text.as_bytes().to_vec();
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [[Vec<u8>; 2]; 6] = [
        ["at,amount,city\n60,12,Oslo\n", "120,0.5,Zürich\n"].map(utf8),
        ["\u{feff}Payments\r\n\r\nat;amount;city\r\n60;12;Oslo\r\n", "120;0,5;\"Zürich\"\r\n"].map(utf8),
        ["\u{feff}at\tamount\tcity\n60\t12\tOslo\n", "120\t0.5\tZürich\n"].map(utf16),
        ["city|at|amount\nOslo|1970-01-01 02:01+02:00|12\n", "Zürich|1970-01-01T00:02Z|.5\n"].map(utf8),
        ["{\"at\":60,\"amount\":12,\"city\":\"Oslo\"}\n", "{\"city\":\"Zürich\",\"at\":120,\"amount\":0.5}\n"]
            .map(utf8),
        [
            "@relation r\n@attribute at real\n@attribute amount real\n@attribute city string\n@data\n60,12,Oslo\n",
            "120,0.5,Zürich\n",
        ]
        .map(utf8),
    ];
    for pieces in cases {
        assert_eq!(from_slow_pipe(&pieces).unwrap(), ["60 12 Oslo", "120 0.5 Zürich"]);
        assert_eq!(from_file(pieces.concat()).unwrap(), ["60 12 Oslo", "120 0.5 Zürich"]);
    }
}

#[test]
fn a_pipe_refuses_what_would_change_a_row_already_given() {
    let cases = [
        (["at\tamount\tcity\n1\t1.234\tOslo\n", "2\t12,5\tOslo\n"], "--decimal"),
        (["{\"at\":1,\"amount\":1,\"city\":null}\n", "{\"at\":1,\"tip\":2}\n"], "line 2, column `tip`"),
    ];
    for (pieces, words) in cases {
        let error = from_slow_pipe(&pieces.map(|piece| piece.as_bytes().to_vec())).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn every_row_above_a_bad_one_is_given_before_its_error() {
    let csv = "at,amount,city\n1,1,Oslo\n2,2,Zürich\n";
    let arff = "@relation r\n@attribute at real\n@attribute amount real\n@attribute city string\n@data\n";
    let arff = format!("{arff}1,1,Oslo\n2,2,Zürich\n");
    let json = "{\"at\":1,\"amount\":1,\"city\":\"Oslo\"}\n{\"at\":2,\"amount\":2,\"city\":\"Zürich\"}\n";
    let cases = [
        (csv, "3,wet,x\n4,4,x\nsoon,5,x\n", "line 4, column `amount`"),
        (csv, "3,3\n4,4,x\n", "line 4: the row has 2 cells"),
        (csv, "3,3,\"x\n4,4,x\n", "line 4: a quote"),
        (&*arff, "3,3,x,x\n", "line 8: the row does not fit"),
        (json, "{\"at\":3,\n", "line 3: the line is not a JSON object"),
    ];
    for (sound, rest, words) in cases {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all([sound, rest].concat().as_bytes()).unwrap();
        let (mut flow, mut rows) = (start(Path::new(&format!("/dev/fd/{}", reader.as_raw_fd()))), Vec::new());
        drop(writer);
        let error = loop {
            match flow.next_wave() {
                Ok(wave) => rows.extend(shown(&wave.expect("the bad row is passed over"))),
                Err(error) => break error.to_string(),
            }
        };
        assert_eq!(rows, ["1 1 Oslo", "2 2 Zürich"], "{error}");
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_stop_still_gives_the_rows_that_were_taken_from_a_pipe() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"at,amount,city\n1,1,Oslo\n2,2,Bergen\n").unwrap();
    let mut flow = start(Path::new(&format!("/dev/fd/{}", reader.as_raw_fd())));
    assert!(!flow.stop());
    assert_eq!(shown(&flow.rest().unwrap()), ["1 1 Oslo", "2 2 Bergen"]);
}

#[test]
fn a_count_is_a_unix_time_in_any_unit_and_keeps_its_digits() {
    for time in ["1711375501", "1711375501000", "1711375501000000", "1711375501000000000", "20240325140501"] {
        assert_eq!(from_file(format!("at,amount,city\n{time},1234567.89,x\n")).unwrap(), ["1711375501 1234567.89 x"]);
    }
    assert!(from_file("at,amount,city\n45376.587,1,x\n").unwrap_err().to_string().contains("--time-unit 1d"));
}

#[test]
fn a_date_far_down_the_file_settles_the_order_of_earlier_ones() {
    let days = ["01/01/1970,1,x\n".repeat(20_000), "02/01/1970,1,x\n".repeat(20_000), "13/01/1970,1,x\n".to_owned()];
    let rows = from_file(format!("at,amount,city\n{}", days.concat())).unwrap();
    assert_eq!([&rows[0], &rows[20_000], &rows[40_000]], ["0 1 x", "86400 1 x", "1036800 1 x"]);
    let error = from_file(format!("at,amount,city\n{}", days[..2].concat())).unwrap_err().to_string();
    assert!(error.contains("line 20002") && error.contains("--dates"), "{error}");
}
