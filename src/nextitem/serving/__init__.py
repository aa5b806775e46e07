"""From a trained model to production: the server, exports and bulk lists."""
