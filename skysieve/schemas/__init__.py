"""What a message is: batch types, the published Avro schemas and the column codec."""
