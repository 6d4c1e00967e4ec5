#!/bin/sh
# Scores one payment over HTTP. First: jam demo && jam serve jam-demo/fraud.jam
curl --silent --show-error --fail-with-body "http://${1:-127.0.0.1:7701}/v1/models/fraud/score" --json '{
  "rows": [{
    "id": "payment-17", "amount": 899, "merchant": "electronics", "channel": "online", "hour": 3,
    "km_from_home": null, "payments_last_hour": 2, "new_device": "yes", "customer_age": 41, "account_days": 1520
  }],
  "reasons": 3
}'
