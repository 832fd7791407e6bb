defaults: [h3dnet, _self_]

gcm: true
pcm: true
hcm: true
