use bytes::Bytes;
use esclusa_doors::whole_request;
use esclusa_testkit::fuzz_text;
use http::Request;

#[test]
fn a_request_is_read_or_refused() {
    let samples = [
        "GET https://A.test.:8443/a/%2e./b?c=1\nHost: a.test:8443\nAccept: */*",
        "POST http://[::1]:80/\nHost: [::1]\nContent-Type: text/plain; charset=utf-8\nCookie: a=1",
        "PUT https://10.0.0.1/x\nX-Note: 1\nX-Note: 2",
    ];
    let described = |text: &str| {
        let mut lines = text.lines();
        let (method, url) = lines.next()?.split_once(' ')?;
        let headers = lines.filter_map(|line| line.split_once(": "));
        let start = Request::builder().method(method).uri(url);
        headers.fold(start, |it, (name, value)| it.header(name, value)).body(Bytes::new()).ok()
    };
    fuzz_text(2000, &samples, |text| described(text).is_some_and(|it| whole_request(it).is_ok()));
}
