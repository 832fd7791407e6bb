defaults: [quickstart_votenet]
