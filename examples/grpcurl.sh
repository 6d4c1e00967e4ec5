#!/bin/sh
# Scores one payment over gRPC, with no .proto file. First: jam demo && jam serve jam-demo/fraud.jam
grpcurl -plaintext -d '{
  "model": "fraud",
  "columns": ["amount", "merchant", "channel", "hour", "km_from_home",
              "payments_last_hour", "new_device", "customer_age", "account_days"],
  "rows": [{"id": "payment-17", "cells": [
    {"number": 899}, {"text": "electronics"}, {"text": "online"}, {"number": 3}, {},
    {"number": 2}, {"text": "yes"}, {"number": 41}, {"number": 1520}
  ]}],
  "reasons": 3
}' "${1:-127.0.0.1:7701}" jam.v1.ScoringService/Score
